"""Case studies: saved cases, ordered into collections, that need neither their run nor their dataset."""
