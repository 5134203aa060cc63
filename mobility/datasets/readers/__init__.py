"""One module for each layout. `inputs.READERS` lists them."""
