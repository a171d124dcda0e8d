"""HTTP in and out, and the dashboard. An ordinary producer and consumer."""
