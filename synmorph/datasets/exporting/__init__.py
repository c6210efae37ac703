"""Write a dataset in other tools' layouts."""
