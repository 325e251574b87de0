#!/bin/sh
# Converts one model directory with a Slurm job array. IN and OUT must be on storage that every node sees.
#
#     sbatch --array=0-7 convert.sbatch /shared/model /shared/model-nvfp4 --to nvfp4
#
# The task that finishes last completes OUT. After a failure, submit the whole array again: finished shards are kept.
# Each task reports on its own shards. test-slurm, beside this file, runs it on a Slurm of one node.
#
#SBATCH --job-name=narrow
#SBATCH --array=0-7
#SBATCH --cpus-per-task=4
#SBATCH --mem=1G
#SBATCH --time=1:00:00
#SBATCH --requeue
set -eu

# An array with gaps, such as 0,2,5, would leave some shards to no task.
if [ $((SLURM_ARRAY_TASK_MAX - SLURM_ARRAY_TASK_MIN + 1)) -ne "$SLURM_ARRAY_TASK_COUNT" ]; then
	echo "convert.sbatch: --array must be one range, such as 0-7" >&2
	exit 2
fi

exec narrow convert "$@" --resume -j "${SLURM_CPUS_PER_TASK:-0}" \
	--part "$((SLURM_ARRAY_TASK_ID - SLURM_ARRAY_TASK_MIN))/$SLURM_ARRAY_TASK_COUNT"
