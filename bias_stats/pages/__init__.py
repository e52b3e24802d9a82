"""Page layout and rendering."""
