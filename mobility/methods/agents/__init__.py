"""The two agent loops, and the controllers that decide for them."""
