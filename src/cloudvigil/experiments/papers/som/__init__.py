"""The experiments of Liu, Chen, Zhou and Wu (2016), on SOM detection domains."""
