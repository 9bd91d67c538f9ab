package awscall

// sdkStack is about what the SDK's middleware needs of a goroutine's stack.
const sdkStack = 28 << 10

// GrowStack makes room for a call on the caller's stack. A new goroutine's would otherwise be
// copied three times on the way down, each time with more frames, for a tenth of the call's cost.
func GrowStack() { frameOfSDKSize(0) }

//go:noinline
func frameOfSDKSize(i int) byte {
	if i == 0 {
		return 0 // the frame is there by now, and need not be cleared
	}
	var frame [sdkStack]byte
	return frame[i]
}
