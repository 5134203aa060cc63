"""The Case studies page, and the Save and Export menus that other pages use."""
