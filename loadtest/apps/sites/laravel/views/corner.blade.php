<p>Hello {{ auth()->id() ?? 'stranger' }}</p>
