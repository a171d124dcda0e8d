"""What every role needs: its loop, options, metrics and checks."""
