include ../common.mk

# proto-loader generates the stubs as a program starts, so the contracts travel with it.
build:
	rm -rf "$(OUT)/protos/postroom"
	mkdir -p "$(OUT)/protos"
	cp -R "$(PROTOS)/postroom" "$(OUT)/protos"
	cp *.js package.json package-lock.json "$(OUT)"
	cd "$(OUT)" && npm ci --prefer-offline --ignore-scripts --no-audit --no-fund
	cd "$(OUT)" && for name in publisher worker; do chmod +x $$name.js; ln -sf $$name.js $$name; done
