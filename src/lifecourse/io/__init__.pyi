from .reader import read_table as read_table
from .writer import write_table as write_table
