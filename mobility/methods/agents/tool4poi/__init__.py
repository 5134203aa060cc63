"""Tool4POI."""
