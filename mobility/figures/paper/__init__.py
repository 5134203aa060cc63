"""A case as a figure for a paper: map, funnel and ranking. Shape tells things apart, even in greyscale."""

from mobility.figures.paper.layout import paper_figure

__all__ = ["paper_figure"]
