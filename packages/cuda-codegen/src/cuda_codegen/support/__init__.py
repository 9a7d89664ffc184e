"""What every stage needs around its work: timing, signals, forks, settings and tracebacks."""
