"""The JSON that MAAS gives for each kind of object. No view shares a list with the model."""
