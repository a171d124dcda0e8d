"""Live label aggregation for crowdsourcing."""
