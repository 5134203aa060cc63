"""Figures for a paper. Shape tells things apart, so that they can be read in greyscale."""
