#!/bin/sh
# Adds up 1 to 4 with a checkpoint after each. Rank 0 alone saves the step, which every rank reads.
# Where the file $STALL exists, step 3 spoils the checkpoint's files and hangs.
rank=${RANK:-$PMI_RANK}
mkdir -p state
step=$(($(cat state/step 2>/dev/null || echo 0) + 1))
sum=$(cat "state/sum.$rank" 2>/dev/null || echo 0)
[ $step = 5 ] && exec echo "sum $sum"
[ "$rank" = 0 ] && echo "step $step"
if [ $step = 3 ] && [ -e "$STALL" ]; then
    echo 99 | tee "state/sum.$rank" state/half >stalled
    exec sleep 900
fi
echo $((sum + step)) >"state/sum.$rank"
[ "$rank" = 0 ] && echo $step >state/step
exit 85
