"""The layouts that can be imported. `importing.READERS` lists them."""
