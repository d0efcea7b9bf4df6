"""When and where waiting jobs will start. doctor, status, reserve and the planner all go by it."""
