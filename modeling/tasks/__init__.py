"""Each task's analysis: its layouts, measures, models' view and report sections."""
