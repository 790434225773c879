"""The methods of `Sequences`, as one mixin for each topic: selection, recoding, time and export."""
