"""The `streamagg` command. Modules here import late, so that --help is quick."""
