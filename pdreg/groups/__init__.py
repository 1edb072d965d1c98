"""One formula fitted to each group of rows: most groups in stacks, the rest one by one."""
