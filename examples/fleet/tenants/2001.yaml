tenants:
  "2001":
    name: Calçados Aurora (cliente 2001)
    extends: [retail]
    params:
      cnpj: 04111222000133
      erp_host: 10.1.0.5
      email_domain: aurora.example
      stores: [01, 02, 12]
