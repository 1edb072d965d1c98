"""Where rows come from, and the boundary at which columns become numbers or categories."""
