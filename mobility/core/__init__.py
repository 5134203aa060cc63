"""What every other part rests on: errors, arrays, geography, clocks, wording, the workspace and jobs."""
