# Right: through chirp a job reaches its folder, and no other file of its owner's. No variable is in its ad.
echo near > near; echo far > ../far.$$
cat > ask.sh <<'END'
for name in near "$FAR"; do /usr/libexec/condor/condor_chirp fetch "$name" - 2> /dev/null; done
grep -c "$FAR" "$_CONDOR_JOB_AD"; true
END
[ "$(condor-dedicated run -N 1 --mpi none -e FAR="$HOME/far.$$" -i ask.sh -- sh ask.sh | xargs)" = "near 0" ]
