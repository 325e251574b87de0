// Package importorder has only a test, which holds the module's imports to one direction.
package importorder
