"""Where a target comes from: a checkout, a chart, our reference, or a cluster that has it already."""
