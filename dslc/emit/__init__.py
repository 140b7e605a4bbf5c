"""Decision trees and typed expressions to Python source."""
