"""One module for each layout. `importing.READERS` lists them."""
