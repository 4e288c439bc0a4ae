"""What Planfold knows of a tool, and how it calls one."""
