"""What each action costs at 20, 200 and 2,000 members, in the production shape."""
