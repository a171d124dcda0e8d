"""What every role needs: its loop, options, metrics, probes and checks."""
