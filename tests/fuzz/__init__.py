"""Seeds for the fuzz targets."""
