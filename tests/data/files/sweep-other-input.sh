# Right: going on with another input is refused, as with other arguments.
echo 1 > conf; condor-dedicated sweep --each a=1 -i conf --output-dir o --wait -- sh -c 'echo {a}; cat conf' || exit
echo 2 > conf; ! condor-dedicated sweep --each a=1,2 -i conf --output-dir o --wait -- sh -c 'echo {a}; cat conf'
