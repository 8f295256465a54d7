"""The inventory of a MachineGroup: from a sheet to the properties of each machine."""
