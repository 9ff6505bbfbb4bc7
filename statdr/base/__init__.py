"""What every layer needs: types, argument checks, the result base class and progress bars."""
