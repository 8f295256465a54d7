"""What a MachineGroup stores, sees, plans and does."""
