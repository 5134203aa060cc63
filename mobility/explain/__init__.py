"""One case at a time: choosing it, running it, and gathering all that is shown of it."""
