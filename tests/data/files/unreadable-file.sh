# Right: f is in d or in d2.
mkdir d; echo precious > d/f
condor-dedicated batch --wait --wrap 'mv d d2; echo z > a-closed-file; chmod 000 a-closed-file'
grep -qs precious d/f d2/f
