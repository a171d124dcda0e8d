"""The Python API. Import its names from `streamagg`: these modules are private."""
