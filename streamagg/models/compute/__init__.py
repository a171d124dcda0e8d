"""Array routines, threads and time limits that the batch models share."""
