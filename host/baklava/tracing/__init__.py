"""Recording a trace: `recorder` reads the kernel's buffer, and `file` is the format it writes."""
