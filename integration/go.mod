module github.com/satcast/satcast/integration

go 1.26.0

replace github.com/satcast/satcast => ..

require github.com/satcast/satcast v0.0.0
