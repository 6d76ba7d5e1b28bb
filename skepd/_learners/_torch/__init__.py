"""skorch nets. Nothing here is imported until a user brings one."""
