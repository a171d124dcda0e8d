"""What runs beside the package: container images, and a broker for development."""
