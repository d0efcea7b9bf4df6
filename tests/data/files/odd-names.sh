# Right: each comes back under its name.
cat > make.sh <<'X'
mkdir -p 'a b/c,d' .hidden; for name in 'x\y' é -r '$(x)' ' ' 'a b/c,d/e"f' .hidden/g; do echo 1 > "./$name"; done
X
condor-dedicated run -N 1 --mpi none --output-dir out -i make.sh -- sh make.sh || exit
mkdir here; (cd here; sh ../make.sh); diff -r here out
