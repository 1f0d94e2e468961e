"""Eye trackers' exports, and plain tables of fixations or samples, as one kind of table."""
