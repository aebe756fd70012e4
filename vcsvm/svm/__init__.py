"""One SVM for each target speaker, against all impostors, in any kernel.

dual.py states the problem, and is the file to edit. qp.py has cvxopt solve it on a working set of examples, and
working_set.py finds that set. smo.py and frank_wolfe.py only make first guesses, and cannot change a result.
"""
