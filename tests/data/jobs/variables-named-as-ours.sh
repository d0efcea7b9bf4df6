# Right: the program gets each variable, although our scripts or the shell have one of that name.
words="pair=1 name=2 path=3 text=4 own=5 limit=6 status=7 python=8 credentials=9 IFS=, _rank=a _status=b"
condor-dedicated sweep --each s=1 $(printf -- '-e %s ' $words) --output-dir out --wait -- env S={s} env || exit
for word in $words; do grep -qx "$word" out/*/stdout || { echo "no $word"; exit 1; }; done
words=${words/IFS=,/}
condor-dedicated run -N1 --mpi none $(printf -- '-e %s ' $words) env > got || exit
for word in $words; do grep -qx "$word" got || { echo "run: no $word"; exit 1; }; done
