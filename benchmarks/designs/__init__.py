"""Coverage and speed of each design of study. A design adds its cases in a module in `cases`."""
