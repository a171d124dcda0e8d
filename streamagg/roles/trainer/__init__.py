"""The trainer role: from a job to a revision in the journal."""
