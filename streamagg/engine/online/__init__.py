"""The online estimators, which revise a task's label with each vote."""
