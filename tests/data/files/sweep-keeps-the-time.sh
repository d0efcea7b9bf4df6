# Right: both files come back, as they do from run.
mkdir -p case/0; echo U > case/0/U
condor-dedicated sweep --each a=1 -i case --output-dir o --wait -- sh -c 'cp -a case/0 case/{a}; mv case/0/U case/0/U.best'
[ -e o/a=1/case/1/U ] && [ -e o/a=1/case/0/U.best ]
