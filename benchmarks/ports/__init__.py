"""What a user of each peer would write in place of a workload, under the workload's name."""
